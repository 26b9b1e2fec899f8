"""Started as `python <this folder>`, wherever the folder was copied to."""

import importlib
import os
import sys

# The folder is imported as a package, under whatever name it has, so that relative imports work.
folder = sys.path.pop(0)
sys.path.insert(0, os.path.dirname(folder))  # noqa: PTH120 - pathlib is slow to import
package = os.path.basename(folder)  # noqa: PTH119
if habits := os.environ.get("REFERENCE_HABITS"):
    importlib.import_module(f"{package}.habits").adopt(habits.split(","))
if fault := os.environ.get("REFERENCE_FAULT"):
    importlib.import_module(f"{package}.faults").introduce(fault)
importlib.import_module(f"{package}.protocol").main()
