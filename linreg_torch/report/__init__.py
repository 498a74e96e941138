"""Text, plots and the report page. The figures in them come from the layers below."""
