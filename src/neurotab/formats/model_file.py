def load_model(path):
    raise NotImplementedError


def save_model(model, path):
    raise NotImplementedError
