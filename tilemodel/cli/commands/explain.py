import argparse

from tilemodel.api.explanation import KernelFile
from tilemodel.cli.commands.kernel_options import add_kernel_options, read_settings
from tilemodel.core.files import check_output, write_atomically
from tilemodel.core.report import Record

EXAMPLE = """
tilemodel explain my_kernel.py --device "RTX 4090" --set block_M=128
tilemodel explain attention.py --function attention --device H100 --device L40S --html report.html
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kernel_options(parser)
    parser.add_argument("--device", action="append", help="a name or a .json file; repeat it to compare cards")
    parser.add_argument("--registers", help="a thread, as ptxas reports them; makes blocks per SM exact")
    parser.add_argument("--html", metavar="FILE", help="also write the report, with its memory map, as a web page")


def run(args: argparse.Namespace) -> Record:
    inputs = [args.file, args.target, *(args.device or ())]
    if args.html:
        check_output(args.html, inputs)
    explanation = KernelFile(args.file).explain(
        function=args.function,
        settings=read_settings(args),
        target=args.target,
        device=args.device,
        registers=args.registers,
        tilelang_version=args.tilelang_version,
    )
    if args.html:
        from tilemodel.explorers.memory_map import report_page

        write_atomically(args.html, report_page(explanation.kernels).encode(), inputs=inputs)
    return explanation
