echo own script
