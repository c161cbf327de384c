"""Reading and writing Accel-Sim's trace formats.

The tracer writes a raw file for each kernel, with the lines of all warps interleaved, and also a
raw kernel list and a statistics file. A post-processor groups each raw file by thread block and
warp, and writes `kernelslist.g`. The simulator reads that list and the grouped files.

Start at `discover` to find trace folders, `folder` for what one holds, and `reader` to open a
kernel. "Upstream" is the Accel-Sim project.
"""
