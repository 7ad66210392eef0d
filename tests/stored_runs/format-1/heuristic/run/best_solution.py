def guess(x):
    return 2.5 * x
