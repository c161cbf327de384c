"""The layout of a `.tracez` file, which its reader and writer share.

The parts follow each other without padding. All integers are unsigned and little-endian.

    header       the text header, and a NUL byte
    PAIR         the size of the dictionary, and the usual number of lines in a frame
    dictionary   a zstd dictionary, which may be empty
    records      for each warp of each thread block:
        PAIR         its numbers of lines and of frames
        frames       for each, its size as a COUNT, and a zstd frame of instruction lines
    index        the number of thread blocks as a COUNT, and then for each:
        BLOCK_ENTRY  block x y z, cluster id x y z, cluster cta x y z, cluster rank, and warps
        WARP_ENTRY   for each warp, its numbers of lines and of frames, and its record's offset,
                     followed by a COUNT of the lines in each frame
    FOOTER       the offset of the index
"""

import struct

COUNT = struct.Struct("<I")
PAIR = struct.Struct("<II")
BLOCK_ENTRY = struct.Struct("<11I")
WARP_ENTRY = struct.Struct("<IIQ")
FOOTER = struct.Struct("<Q")
