import asyncio

from otelhooks import add_hook, fire_hook


@add_hook("deploy.finished")
async def notify(event):
    await asyncio.sleep(0.01)
    print("notified")


async def main():
    fire_hook("deploy.finished")


asyncio.run(main())
