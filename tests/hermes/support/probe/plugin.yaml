name: probe
description: Lets the tests see when a turn ends, and speak to the gateway through stdin and stdout.
