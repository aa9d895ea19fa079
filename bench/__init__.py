"""Tarn beside DuckDB and Arrow. docs/performance.md gives the method."""
