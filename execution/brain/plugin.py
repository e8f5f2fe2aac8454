"""The Second Brain, as the layer sees it through the hook specs."""
