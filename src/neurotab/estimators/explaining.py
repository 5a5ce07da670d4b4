class Explaining:
    pass
