import inspect
from collections import defaultdict


class Bus:
    def __init__(self):
        self.topics = defaultdict(list)

    def on(self, topic):
        def subscribe(function):
            self.topics[topic].append(function)
            return function

        return subscribe

    def off(self, topic, function):
        self.topics[topic].remove(function)

    async def publish(self, topic):
        return [
            (each, await each() if inspect.iscoroutinefunction(each) else each())
            for each in self.topics[topic]
        ]
