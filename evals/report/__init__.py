"""What the receipts say: can the layer be trusted with more, and is it helping."""
