// out = factor * a, where the factor is a field of no dimensions.
stencil.dim @I horizontal
stencil.dim @J horizontal
stencil.dim @K vertical
!field = !stencil.field<@I x @J x @K, i16>

stencil.program @scaled(%factor: !stencil.field<f32>, %a: !field, %out: !field) {
  %i0, %i1 = stencil.bounds %out[@I] : !field
  %j0, %j1 = stencil.bounds %out[@J] : !field
  %k0, %k1 = stencil.bounds %out[@K] : !field
  %single = stencil.load %factor : <f32>
  %values = stencil.load %a : !field
  %product = stencil.apply (%i: @I, %j: @J, %k: @K) -> i16 {
    %real = stencil.access %single[] : <f32>
    %whole = arith.fptosi %real : f32 to i16
    %x = stencil.access %values[%i, %j, %k] : <@I x @J x @K, i16>
    %value = arith.muli %whole, %x : i16
    stencil.yield %value : i16
  }
  stencil.store %product into %out [@I = %i0 to %i1, @J = %j0 to %j1, @K = %k0 to %k1] : !field
}
