"""Plotly figures. They are drawn by static/chart.js."""
