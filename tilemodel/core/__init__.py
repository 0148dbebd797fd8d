"""What every layer shares: errors, sizes, reasons, reports and markup."""
