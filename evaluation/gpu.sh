#!/usr/bin/env bash
# The tests and benchmarks that use a GPU. Needs CUDA torch and `pip install -e ".[test,evaluation]"`.
set -euo pipefail
cd "$(dirname "$0")/.."
python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "No CUDA device.")'
pytest -q tests/test_gpu.py tests/softdtw tests/datsing
python -m evaluation.speed --quick --only gpu loader
