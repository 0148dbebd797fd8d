import argparse

from tilemodel.api.explanation import KernelFile
from tilemodel.backends.cuda.pipeline import PASSES
from tilemodel.cli.commands.kernel_options import add_kernel_options
from tilemodel.core.files import check_output, write_atomically
from tilemodel.core.report import Record
from tilemodel.frontend.settings import parse_settings

EXAMPLE = """
tilemodel explain my_kernel.py --device "RTX 4090" --set block_M=128
tilemodel explain attention.py --function attention --device H100 --device L40S --html report.html
tilemodel explain my_kernel.py --target sm_80 --after InjectSoftwarePipeline
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kernel_options(parser)
    parser.add_argument("--device", action="append", help="a name or a .json file; repeat it to compare cards")
    parser.add_argument("--registers", help="a thread, as ptxas reports them; makes blocks per SM exact")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--html", metavar="FILE", help="also write the report, with its memory map, as a web page")
    output.add_argument("--after", metavar="PASS", help=f"print the kernel as it is after one of {', '.join(PASSES)}")


def run(args: argparse.Namespace) -> Record:
    inputs = [args.file, args.target, *(args.device or ())]
    if args.html:
        check_output(args.html, inputs)
    file = KernelFile(args.file)
    asked = {name: getattr(args, name) for name in ("function", "target", "device", "tilelang_version")}
    if args.after is not None:
        return file.listing(args.after, settings=parse_settings(args.set), **asked)
    explanation = file.explain(settings=parse_settings(args.set), registers=args.registers, **asked)
    if args.html:
        from tilemodel.explorers.memory_map import report_page

        write_atomically(args.html, report_page(explanation.kernels).encode(), inputs=[*inputs, *file.files])
    return explanation
