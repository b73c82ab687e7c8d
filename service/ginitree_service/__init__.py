"""The REST service that trains, explains and serves ginitree's models."""

import os

# Arrow reads this when it is first imported. Its default allocator would keep freed memory, where
# the system's can be made to return it: see `runtime.memory.give_back`.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
