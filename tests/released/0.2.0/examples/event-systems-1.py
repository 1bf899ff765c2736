import time

import blinker

import otelhooks

otelhooks.configure()  # Or leave the program as it is, and start it with `otelhooks run`.

order_paid = blinker.Signal()


@order_paid.connect
def send_receipt(order):
    time.sleep(0.15)
    return "sent"


print(order_paid.send("order 1") == [(send_receipt, "sent")])
