"""Real Home Assistant Core with MQTT alone: core.py CONFIG_FOLDER BROKER_PORT.

Each line on stdin is a JSON service call, or null. Each is answered with every entity's state.
The `hass` launcher is avoided, because it loads analytics, the frontend and the cloud.
"""

import asyncio
import json
import logging
import sys
from pathlib import Path

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.components import network
from homeassistant.setup import async_setup_component

LOOPBACK = "127.0.0.1"


async def start(folder, port):
    # `http` finds its own address by connecting UDP sockets to these.
    network.PUBLIC_TARGET_IP = network.MDNS_TARGET_IP = network.util.MDNS_TARGET_IP = LOOPBACK
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    assert await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    for domain in ("homeassistant", "http", "mqtt"):
        assert await async_setup_component(hass, domain, {"http": {"server_host": [LOOPBACK]}})
    await hass.async_start()
    if not hass.config_entries.async_entries("mqtt"):
        flows = hass.config_entries.flow
        flow = await flows.async_init("mqtt", context={"source": "user"})
        other = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
        answers = {"broker": LOOPBACK, "port": port, "protocol": "5", "other_settings": other}
        flow = await flows.async_configure(flow["flow_id"], answers)
        assert flow["type"] == "create_entry", flow
    return hass


async def main(folder, port):
    hass = await start(folder, int(port))
    while line := await asyncio.to_thread(sys.stdin.readline):
        if call := json.loads(line):
            await hass.services.async_call(*call, blocking=True)
        states = {s.entity_id: {**s.attributes, "state": s.state} for s in hass.states.async_all()}
        print(json.dumps(states), flush=True)
    await hass.async_stop()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s %(message)s")
    Path(sys.argv[1], "configuration.yaml").write_text("{}\n")
    asyncio.run(main(*sys.argv[1:]))
