def check_package_for_malware(command, args):
    return None
