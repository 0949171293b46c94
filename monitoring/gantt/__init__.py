"""The Gantt chart: `reading` makes a `Scene`, `layout` places its boxes, and `figure` hands them to Plotly."""
