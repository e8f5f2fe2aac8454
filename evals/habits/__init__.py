"""Proposes recipes and golden cases from the record. It never applies them."""
