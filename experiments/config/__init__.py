"""The YAML files that users edit, and the models that check them."""
