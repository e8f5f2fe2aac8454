"""Proposes recipes and golden cases from past turns. It never applies them."""
