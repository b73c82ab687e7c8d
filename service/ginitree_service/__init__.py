"""The REST service that trains, explains and serves ginitree's models."""

import os

# Arrow reads this when it is first imported. Its default allocator would keep freed memory, where
# the system's can be made to return it: see `runtime.memory.give_back`. Only the cells of a large
# CSV file still come from the default one, and are freed when their request ends.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
