"""Users' CSV and Parquet files."""
