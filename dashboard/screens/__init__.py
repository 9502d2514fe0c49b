"""One module per page. Streamlit would claim a folder named `pages` for itself."""
