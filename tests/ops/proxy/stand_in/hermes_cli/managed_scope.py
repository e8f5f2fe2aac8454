def load_managed_config():
    return {}
