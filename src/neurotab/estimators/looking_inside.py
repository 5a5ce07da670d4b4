class LookingInside:
    pass
