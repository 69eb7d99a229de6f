"""Tables too large for memory, read and written a chunk at a time.

A chunk holds the values and masks that `read` would give for its rows, and the chunks written
make a file that reads as `write`'s would. The whole-file readers and writers do the deciding.
"""

from .chunks import Chunk, Sink, Source, as_chunk
from .opening import can_stream_to, open_sink
from .stacking import open_sources

__all__ = ["Chunk", "Sink", "Source", "as_chunk", "can_stream_to", "open_sink", "open_sources"]
