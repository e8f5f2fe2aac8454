"""The extension points, and what the layer and other packages plug into them."""
