"""The comparison dashboard: Streamlit pages that lay out the blocks of `pavesearch.report`."""
