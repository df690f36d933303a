"""MIND: the gates on a model's input that close furthest while its predictions hold."""
