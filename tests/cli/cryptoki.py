"""Just enough PKCS#11 to fill a token of one module and compare it with another's."""

import ctypes
import struct
from contextlib import contextmanager
from ctypes import byref, c_ulong

CLASS, TOKEN, PRIVATE, LABEL, VALUE = 0x0, 0x1, 0x2, 0x3, 0x11
KEY_TYPE, ID, SENSITIVE, SIGN, START_DATE, EXTRACTABLE = 0x100, 0x102, 0x103, 0x108, 0x110, 0x162
WRAP_TEMPLATE, ALLOWED_MECHANISMS = 0x40000211, 0x40000600
# Every attribute of PKCS#11 2.40 that a stored object can have, but for nested templates.
ALL = [*range(0x4), *range(0x10, 0x13), *range(0x80, 0x91), *range(0x100, 0x135)]
ALL += [*range(0x160, 0x173), 0x180, 0x181, 0x202, 0x210, ALLOWED_MECHANISMS]


class Attribute(ctypes.Structure):
    _fields_ = [("type", c_ulong), ("value", ctypes.c_void_p), ("size", c_ulong)]


def template(values):
    array = (Attribute * len(values))()
    array.buffers = []
    for entry, (kind, value) in zip(array, values.items()):
        if isinstance(value, dict):
            buffer = template(value)
        else:
            if not isinstance(value, bytes):
                value = struct.pack("?" if isinstance(value, bool) else "L", value)
            buffer = ctypes.create_string_buffer(value, len(value))
        array.buffers.append(buffer)
        entry.type, entry.value, entry.size = kind, ctypes.addressof(buffer), ctypes.sizeof(buffer)
    return array


class Session:
    def __init__(self, library):
        self.library = library
        self.handle = c_ulong()

    def call(self, name, *arguments):
        typed = [c_ulong(value) if isinstance(value, int) else value for value in arguments]
        return getattr(self.library, name)(*typed)

    def must(self, name, *arguments):
        result = self.call(name, *arguments)
        assert result == 0, f"{name}: {result:#x}"

    def create(self, values):
        values = {TOKEN: True} | values
        self.must("C_CreateObject", self.handle, template(values), len(values), byref(c_ulong()))

    def find(self, values):
        found, count = (c_ulong * 100)(), c_ulong()
        self.must("C_FindObjectsInit", self.handle, template(values), len(values))
        self.must("C_FindObjects", self.handle, found, len(found), byref(count))
        self.must("C_FindObjectsFinal", self.handle)
        return found[: count.value]

    def attributes(self, handle):
        values = {}
        for kind in ALL:
            asked = template({kind: bytes(4096)})
            if self.call("C_GetAttributeValue", self.handle, handle, asked, 1) == 0:
                values[kind] = asked.buffers[0].raw[: asked[0].size]
        return values

    def operate(self, verb, mechanism, key, data):
        out, size = ctypes.create_string_buffer(1024), c_ulong(1024)
        self.must(f"C_{verb}Init", self.handle, (c_ulong * 3)(mechanism, 0, 0), key)
        self.must(f"C_{verb}", self.handle, data, len(data), out, byref(size))
        return out.raw[: size.value]


@contextmanager
def logged_in(module, slot, pin):
    session = Session(ctypes.CDLL(module))
    session.must("C_Initialize", None)
    try:
        session.must("C_OpenSession", slot, 6, None, None, byref(session.handle))
        session.must("C_Login", session.handle, 1, pin.encode(), len(pin))
        yield session
    finally:
        session.must("C_Finalize", None)
