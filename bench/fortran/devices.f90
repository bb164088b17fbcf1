! Each OpenACC runtime has its own number for NVIDIA's devices.
function nvidia_devices() bind(c)
  use, intrinsic :: iso_c_binding, only: c_int
  use openacc
  implicit none
  integer(c_int) :: nvidia_devices

  nvidia_devices = acc_get_num_devices(acc_device_nvidia)
end function
