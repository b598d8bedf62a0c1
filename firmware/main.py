import sys

from actonce.app import run

run(sys.path[0])  # boot.py put the current version's folder first
