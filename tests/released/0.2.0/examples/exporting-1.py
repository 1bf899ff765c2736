import otelhooks


def handler(request):
    otelhooks.fire_hook("order.placed", {"order_id": request})
    return otelhooks.flush(timeout=2)


print(handler(7))
