! Generates the neighbour tables of ICON's global grid R2Bk. A real model reads them from its grid file.
module sphere
  implicit none
  private
  public :: grid, make_grid, blocks_for, cut_into_blocks

  type :: grid
    integer :: cells, edges, vertices
    integer, allocatable :: e2c2v(:, :)   ! (edge, 4): the edge's ends, then each adjacent cell's far vertex
    integer, allocatable :: c2e2co(:, :)  ! (cell, 4): the cell itself, then its neighbours
  end type

contains

  type(grid) function make_grid(bisections) result(mesh)
    integer, intent(in) :: bisections
    integer, allocatable :: corners(:, :), sides(:, :), beside(:, :)
    integer :: step, cell, side, edge, half

    corners = icosahedron()
    do step = 0, bisections
      corners = bisected(corners)
    end do
    sides = edges_of(corners)
    mesh%cells = size(corners, 2)
    mesh%edges = maxval(sides)
    mesh%vertices = maxval(corners)

    allocate (mesh%e2c2v(mesh%edges, 4), mesh%c2e2co(mesh%cells, 4), beside(2, mesh%edges), source=0)
    do cell = 1, mesh%cells
      do side = 1, 3
        edge = sides(side, cell)
        half = merge(1, 2, beside(1, edge) == 0)
        beside(half, edge) = cell
        mesh%e2c2v(edge, [half, half + 2]) = corners([side, modulo(side + 1, 3) + 1], cell)
      end do
    end do
    do cell = 1, mesh%cells
      mesh%c2e2co(cell, :) = [cell, sum(beside(:, sides(:, cell)), 1) - cell]
    end do
  end function

  integer function blocks_for(points, nproma)
    integer, intent(in) :: points, nproma
    blocks_for = (points - 1) / nproma + 1
  end function

  ! Gives a table ICON's form: each neighbour's index in its block and that block's number, as (nproma, nblks, slots).
  subroutine cut_into_blocks(table, nproma, idx, blk)
    integer, intent(in) :: table(:, :), nproma
    integer, allocatable, intent(out) :: idx(:, :, :), blk(:, :, :)
    integer :: row
    allocate (idx(nproma, blocks_for(size(table, 1), nproma), size(table, 2)), source=0)
    blk = idx
    do row = 1, size(table, 1)
      idx(modulo(row - 1, nproma) + 1, blocks_for(row, nproma), :) = modulo(table(row, :) - 1, nproma) + 1
      blk(modulo(row - 1, nproma) + 1, blocks_for(row, nproma), :) = (table(row, :) - 1) / nproma + 1
    end do
  end subroutine

  ! Returns the vertices of the icosahedron's 20 triangles, all with the same orientation.
  function icosahedron() result(corners)
    integer :: corners(3, 20), this, next
    do this = 0, 4
      next = modulo(this + 1, 5)
      corners(:, 4 * this + 1) = [1, 2 + this, 2 + next]
      corners(:, 4 * this + 2) = [2 + this, 7 + this, 2 + next]
      corners(:, 4 * this + 3) = [2 + next, 7 + this, 7 + next]
      corners(:, 4 * this + 4) = [7 + this, 12, 7 + next]
    end do
  end function

  ! Splits each triangle into four consecutive ones, and renumbers the vertices in order of first use.
  function bisected(corners) result(fine)
    integer, intent(in) :: corners(:, :)
    integer, allocatable :: fine(:, :), middles(:, :), numbers(:)
    integer :: cell, corner, count

    allocate (middles, source=edges_of(corners) + maxval(corners))
    allocate (fine(3, 4 * size(corners, 2)), numbers(maxval(middles)), source=0)
    do cell = 1, size(corners, 2)
      associate (c => corners(:, cell), m => middles(:, cell))
        fine(:, 4 * cell - 3:4 * cell) = reshape([m, c(1), m(1), m(3), m(1), c(2), m(2), m(3), m(2), c(3)], [3, 4])
      end associate
    end do
    count = 0
    do cell = 1, size(fine, 2)
      do corner = 1, 3
        if (numbers(fine(corner, cell)) == 0) then
          count = count + 1
          numbers(fine(corner, cell)) = count
        end if
        fine(corner, cell) = numbers(fine(corner, cell))
      end do
    end do
  end function

  ! Returns the number of the edge from each corner of a triangle to the next. Edges are numbered in order of first use.
  function edges_of(corners) result(sides)
    integer, intent(in) :: corners(:, :)
    integer, allocatable :: sides(:, :), partners(:, :), edges(:, :)
    integer :: cell, side, ends(2), slot, count

    allocate (sides, mold=corners)
    allocate (partners(6, maxval(corners)), edges(6, maxval(corners)), source=0)
    count = 0
    do cell = 1, size(corners, 2)
      do side = 1, 3
        ends = corners([side, modulo(side, 3) + 1], cell)
        slot = findloc(partners(:, minval(ends)), maxval(ends), 1)
        if (slot == 0) then
          count = count + 1
          slot = findloc(partners(:, minval(ends)), 0, 1)
          partners(slot, minval(ends)) = maxval(ends)
          edges(slot, minval(ends)) = count
        end if
        sides(side, cell) = edges(slot, minval(ends))
      end do
    end do
  end function

end module
