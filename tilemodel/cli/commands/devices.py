import argparse

from tilemodel.hardware import Device, DeviceList, get_device, list_devices

EXAMPLE = """
tilemodel devices
tilemodel devices "RTX 4090"
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("device", nargs="?", help="a name or a .json file; with --json, prints a device file")


def run(args: argparse.Namespace) -> Device | DeviceList:
    return list_devices() if args.device is None else get_device(args.device)
