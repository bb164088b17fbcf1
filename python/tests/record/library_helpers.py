"""Calls an exported step's library through ctypes."""

import ctypes

import numpy as np

REFUSED, FAILED = 1, 2


class Field(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("axes", ctypes.c_int64 * 3 * 7),
    )


class HostField(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("dim", ctypes.c_char_p), ("array", Field))


class HostCall(ctypes.Structure):
    _fields_ = (
        *[
            ("name", ctypes.c_char_p),
            ("fields", ctypes.POINTER(HostField)),
            ("numbers", ctypes.POINTER(ctypes.c_double)),
        ],
        *[("field_count", ctypes.c_int32), ("number_count", ctypes.c_int32)],
    )


class Named(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("value", ctypes.c_void_p))


HOST = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(HostCall), ctypes.c_void_p)


def field(array):
    described = Field(array.ctypes.data, {"int32": 4, "float64": 7}[array.dtype.name], array.ndim)
    for axis, (length, stride) in enumerate(zip(array.shape, array.strides)):
        described.axes[axis][:] = 0, length, stride // array.itemsize
    return described


class Library:
    def __init__(self, exported, folder, name, *options):
        exported.build(folder / f"lib{name}.so", *options)
        self.code, self.name, self.step = ctypes.CDLL(folder / f"lib{name}.so"), name, ctypes.c_void_p()
        self.code.stencil_message.restype = ctypes.c_char_p

    def init(self, file=None, host=None, **given):
        self.kept = given, host and HOST(host)
        named = (Named * len(given))(*(Named(name.encode(), ctypes.addressof(value)) for name, value in given.items()))
        init = getattr(self.code, f"{self.name}_init")
        return init(ctypes.byref(self.step), file and bytes(file), named, len(given), self.kept[1], None)

    def run(self, *args):
        converted = (
            field(one) if isinstance(one, np.ndarray) else ctypes.c_double(one) if isinstance(one, float) else one
            for one in args
        )
        return getattr(self.code, f"{self.name}_run")(self.step, *converted)

    @property
    def message(self):
        return self.code.stencil_message().decode()
