import os

import hypothesis
import torch

hypothesis.settings.register_profile(
    "seeded", derandomize=True, max_examples=25, deadline=None, database=None
)
hypothesis.settings.load_profile("seeded")
# The networks under test are tiny, and the suite runs one process on each core.
torch.set_num_threads(1)
if not torch.cuda.is_available():
    # Triton reads this when it is imported, which any test that trains may cause.
    os.environ["TRITON_INTERPRET"] = "1"
