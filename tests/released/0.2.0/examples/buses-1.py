import time

import otelhooks


class Bus:
    def __init__(self):
        self.topics = {}

    def subscribe(self, topic, function):
        self.topics.setdefault(topic, []).append(function)

    def publish(self, topic):
        for function in self.topics[topic]:
            function()


def send_receipt():
    time.sleep(0.15)


bus = Bus()
bus.subscribe("paid", send_receipt)

otelhooks.configure()
otelhooks.patch_bus(Bus)
bus.publish("paid")
print(bus.topics["paid"][0] is send_receipt)
