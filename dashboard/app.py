"""The script that Streamlit runs for each view. A script cannot import relatively."""

import sys
from pathlib import Path

from pavesearch_dashboard.navigation import show_page

show_page(Path(sys.argv[1]))
