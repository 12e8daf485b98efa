"""python -m benchmarks [--data DIR] [--write] [SECTION ...]"""

from benchmarks.command import all_sections, main

main(all_sections())
