! The loops of examples/columns/kessler.py. Fields are horizontal-contiguous unless VERTICAL_CONTIGUOUS is defined.

#ifdef VERTICAL_CONTIGUOUS
#define AT(c, k) k, c
#else
#define AT(c, k) c, k
#endif

subroutine kessler(theta, qv, qc, qr, rho, exner, dz, ground, dt, cells, levels) bind(c)
  use iso_c_binding, only: dp => c_double, i8 => c_int64_t
  implicit none
  integer(i8), value :: cells, levels
  real(dp), value :: dt
  real(dp), dimension(AT(cells, levels)), intent(inout) :: theta, qv, qc, qr
  real(dp), dimension(AT(cells, levels)), intent(in) :: rho, exner, dz
  real(dp), intent(out) :: ground(cells)
  real(dp), parameter :: gas_constant = 287, heat_capacity = 1003, latent_heat = 2.5e6_dp, reference_pressure = 1e5_dp
  real(dp), parameter :: threshold = 1e-3_dp, autoconversion = 1e-3_dp, courant = 0.8_dp
  integer(i8) :: c

  !$omp parallel do
  do c = 1, cells
    call one_column(c)
  end do

contains

  subroutine one_column(c)
    integer(i8), intent(in) :: c
    integer(i8) :: k
    real(dp) :: flux(levels), fallen, remaining, step, speed, inflow, rate, converted, cloud, rain
    real(dp) :: temperature, pressure, saturated, excess, condensed, evaporated, density, ventilated

    fallen = 0
    remaining = dt
    do while (remaining > 0)
      step = remaining
      do k = 1, levels
        flux(k) = 0
        if (qr(AT(c, k)) > 0) then
          speed = 36.34_dp * (1e-3_dp * rho(AT(c, k)) * qr(AT(c, k)))**0.1364_dp &
                  * sqrt(rho(AT(c, levels)) / rho(AT(c, k)))
          flux(k) = rho(AT(c, k)) * qr(AT(c, k)) * speed
          step = min(step, courant * dz(AT(c, k)) / speed)
        end if
      end do
      inflow = 0
      do k = 1, levels
        qr(AT(c, k)) = qr(AT(c, k)) + step * (inflow - flux(k)) / (rho(AT(c, k)) * dz(AT(c, k)))
        inflow = flux(k)
      end do
      fallen = fallen + step * inflow
      remaining = remaining - step
    end do
    ground(c) = fallen

    do k = 1, levels
      rate = autoconversion * max(qc(AT(c, k)) - threshold, 0.0_dp)
      if (qc(AT(c, k)) > 0 .and. qr(AT(c, k)) > 0) rate = rate + 2.2_dp * qc(AT(c, k)) * qr(AT(c, k))**0.875_dp
      converted = min(dt * rate, qc(AT(c, k)))
      cloud = qc(AT(c, k)) - converted
      rain = qr(AT(c, k)) + converted

      temperature = theta(AT(c, k)) * exner(AT(c, k))
      pressure = reference_pressure * exner(AT(c, k))**(heat_capacity / gas_constant)
      saturated = 380 / pressure * exp(17.27_dp * (temperature - 273) / (temperature - 36))
      excess = (qv(AT(c, k)) - saturated) / (1 + saturated * 4093 * latent_heat / heat_capacity / (temperature - 36)**2)
      condensed = max(excess, -cloud)
      evaporated = 0

      if (rain > 0 .and. excess < condensed) then
        density = 1e-3_dp * rho(AT(c, k))
        ventilated = (1.6_dp + 124.9_dp * (density * rain)**0.2046_dp) * (density * rain)**0.525_dp
        rate = ventilated * (1 - qv(AT(c, k)) / saturated) / (density * (5.4e5_dp + 2.55e8_dp / (pressure * saturated)))
        evaporated = min(dt * rate, rain, condensed - excess)
      end if

      theta(AT(c, k)) = theta(AT(c, k)) + latent_heat / (heat_capacity * exner(AT(c, k))) * (condensed - evaporated)
      qv(AT(c, k)) = qv(AT(c, k)) + (evaporated - condensed)
      qc(AT(c, k)) = cloud + condensed
      qr(AT(c, k)) = rain - evaporated
    end do
  end subroutine

end subroutine
