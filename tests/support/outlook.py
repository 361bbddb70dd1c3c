"""Writes Outlook's .msg files, after [MS-OXMSG] and [MS-CFB]."""

import struct

_END, _FREE, _OF_THE_TABLE = 0xFFFFFFFE, 0xFFFFFFFF, 0xFFFFFFFD


def storage(properties, header, **more):
    """`properties` are by their whole tag, such as 0x0037001F for a subject in Unicode."""
    table, streams = bytes(header), {}
    for tag, value in properties.items():
        if not isinstance(value, int):
            streams[f"__substg1.0_{tag:08X}"] = value = value.encode("utf-16-le") if isinstance(value, str) else value
        table += struct.pack("<IIQ", tag, 6, value if isinstance(value, int) else len(value))
    return {"__properties_version1.0": table, **streams, **more}


def message(properties, *attachments, header=32):
    attached = {f"__attach_version1.0_#{at:08X}": storage(one, 8) for at, one in enumerate(attachments)}
    return storage({0x001A001F: "IPM.Note", **properties}, header, **attached)


class _Sectors:
    def __init__(self, size):
        self.size, self.data, self.table = size, b"", []

    def add(self, data):
        first, count = len(self.table), -(-len(data) // self.size)
        self.data += data.ljust(count * self.size, b"\0")
        self.table += [*range(first + 1, first + count), _END][:count]
        return first if count else _END

    def packed_table(self):
        return struct.pack(f"<{len(self.table)}I", *self.table) + b"\xff" * (-len(self.table) % 128 * 4)


def compound_file(root):
    big, small, entries = _Sectors(512), _Sectors(64), []

    def enter(name, value):
        entries.append(entry := {"name": name, "next": _FREE, "child": _FREE, "start": 0, "size": 0, "kind": 1})
        number = len(entries) - 1
        if isinstance(value, bytes):
            entry |= {"kind": 2, "size": len(value), "start": (small if len(value) < 4096 else big).add(value)}
        else:
            for inner in sorted(value, key=lambda name: (len(name), name.upper()), reverse=True):
                child = enter(inner, value[inner])
                entries[child]["next"], entry["child"] = entry["child"], child
        return number

    enter("Root Entry", root)
    entries[0] |= {"kind": 5, "size": len(small.data), "start": big.add(small.data)}
    small_table = big.add(small.packed_table())
    directory = big.add(b"".join(_entry(**entry) for entry in entries))
    count = len(big.table) // 127 + 1
    places = [*range(len(big.table), len(big.table) + count), *[_FREE] * (109 - count)]
    big.table += [_OF_THE_TABLE] * count
    sizes = count, directory, 0, 4096, small_table, len(small.packed_table()) // 512, _END, 0
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H10x8I109I", 0x3E, 3, 0xFFFE, 9, 6, *sizes, *places)
    return header + big.data + big.packed_table()


def _entry(name, kind, next, child, start, size):
    return struct.pack(
        "<64sHBB3I36xIQ", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, _FREE, next, child, start, size
    )
