def masked_sum(values, mask, scale=1.0):
    return {"total": scale * (values * mask).sum(1)}
