"""Electronic invoices as records of the built-in schema: UBL, CII (also ZUGFeRD 1) and Facturae.

Each syntax is a table of XPaths over elements that have lost their namespaces. Of several paths, the first that gives
a value counts.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from cotejar.schema.invoice import negated
from cotejar.util.values import json_number

_SELLER = "AccountingSupplierParty/Party"
_UBL = {
    "supplier": [f"{_SELLER}/PartyLegalEntity/RegistrationName", f"{_SELLER}/PartyName/Name"],
    "tax_id": [f"{_SELLER}/PartyTaxScheme[TaxScheme/ID='VAT']/CompanyID", f"{_SELLER}/PartyTaxScheme/CompanyID"],
    "number": ["ID"],
    "date": ["IssueDate"],
    "due_date": ["DueDate", "PaymentMeans/PaymentDueDate"],
    "currency": ["DocumentCurrencyCode", "LegalMonetaryTotal/PayableAmount/@currencyID"],
    "net": ["LegalMonetaryTotal/TaxExclusiveAmount"],
    # The tax may be given a second time, in the currency of the seller's books.
    "tax": ["TaxTotal/TaxAmount[not(@currencyID != ../../DocumentCurrencyCode)]"],
    "withheld": ["WithholdingTaxTotal/TaxAmount"],
    "total": ["LegalMonetaryTotal/TaxInclusiveAmount", "LegalMonetaryTotal/PayableAmount"],
    "type": ["InvoiceTypeCode"],
    "lines": ["InvoiceLine | CreditNoteLine"],
    "item": ["Item/Name", "Item/Description"],
    "quantity": ["InvoicedQuantity | CreditedQuantity"],
    "price": ["Price/PriceAmount"],
    "per": ["Price/BaseQuantity"],
    "amount": ["LineExtensionAmount"],
}
# ZUGFeRD 1 names the groups otherwise, and has the values at the same depths.
_CII = {
    "supplier": ["*/*/SellerTradeParty/Name"],
    "tax_id": [f"*/*/SellerTradeParty/SpecifiedTaxRegistration/ID{scheme}" for scheme in ("[@schemeID='VA']", "")],
    "number": ["*[IssueDateTime]/ID"],
    "date": ["*/IssueDateTime/DateTimeString"],
    "due_date": ["*/*/SpecifiedTradePaymentTerms/DueDateDateTime/DateTimeString"],
    "currency": ["*/*/InvoiceCurrencyCode"],
    "net": ["*/*/*/TaxBasisTotalAmount[1]"],
    "tax": ["*/*/*/TaxTotalAmount[not(@currencyID != ../../InvoiceCurrencyCode)][1]"],
    "total": ["*/*/*/GrandTotalAmount[1]"],
    "type": ["*[IssueDateTime]/TypeCode"],
    "lines": ["*/IncludedSupplyChainTradeLineItem[SpecifiedTradeProduct/Name]"],
    "item": ["SpecifiedTradeProduct/Name"],
    "quantity": ["*/BilledQuantity"],
    "price": ["*/NetPriceProductTradePrice/ChargeAmount"],
    "per": ["*/NetPriceProductTradePrice/BasisQuantity"],
    "amount": ["*/*/LineTotalAmount"],
}
_PARTY, _PERSON = "../../Parties/SellerParty", "../../Parties/SellerParty/Individual"
_FACTURAE = {
    "supplier": [
        f"{_PARTY}/LegalEntity/CorporateName",
        f"concat({_PERSON}/Name, ' ', {_PERSON}/FirstSurname, ' ', {_PERSON}/SecondSurname)",
    ],
    "tax_id": [f"{_PARTY}/TaxIdentification/TaxIdentificationNumber"],
    "series": ["InvoiceHeader/InvoiceSeriesCode"],
    "number": ["InvoiceHeader/InvoiceNumber"],
    "date": ["InvoiceIssueData/IssueDate"],
    "due_date": ["PaymentDetails/Installment[last()]/InstallmentDueDate"],
    "currency": ["InvoiceIssueData/InvoiceCurrencyCode"],
    "net": ["InvoiceTotals/TotalGrossAmountBeforeTaxes"],
    "tax": ["InvoiceTotals/TotalTaxOutputs"],
    "withheld": ["InvoiceTotals/TotalTaxesWithheld"],
    "total": ["InvoiceTotals/InvoiceTotal"],
    "lines": ["Items/InvoiceLine"],
    "item": ["ItemDescription"],
    "quantity": ["Quantity"],
    "price": ["UnitPriceWithoutTax"],
    "amount": ["GrossAmount"],
}
# An invoice may lie within an envelope or a signature.
_SYNTAXES = (
    ("//Facturae/Invoices/Invoice", _FACTURAE),
    ("//Invoice[AccountingSupplierParty] | //CreditNote[AccountingSupplierParty]", _UBL),
    ("//CrossIndustryInvoice | //CrossIndustryDocument", _CII),
)
# The kinds of credit note in UN/EDIFACT's list 1001. Their amounts are written as positive.
_CREDIT_NOTES = {"81", "83", "261", "262", "296", "308", "381", "396", "420", "458", "502", "503", "532"}

Syntax = dict[str, list[str]]


def invoices_in(root: Any) -> Iterator[tuple[Any, str]]:
    """Each one's element, and its record as JSON."""
    for where, syntax in _SYNTAXES:
        for element in root.xpath(where):
            yield element, json.dumps(_record(element, syntax), default=json_number)


def iso_date(written: str) -> str:
    """CII writes no hyphens, and XML Schema allows a time zone."""
    return re.sub(r"^(\d{4})-?(\d\d)-?(\d\d)(?:Z|[-+]\d\d:\d\d)?$", r"\1-\2-\3", written)


def _record(invoice: Any, syntax: Syntax) -> dict[str, Any]:
    def text(name: str) -> str | None:
        return next(iter(_values(invoice, syntax, name)), None)

    record: dict[str, Any] = {name: text(name) for name in ("supplier", "tax_id", "number")}
    if (series := text("series")) and record["number"] and not record["number"].startswith(series):
        record["number"] = f"{series.rstrip('-')}-{record['number']}"
    record |= {name: (day := text(name)) and iso_date(day) for name in ("date", "due_date")}
    record["currency"] = text("currency")
    record |= {name: _amount(invoice, syntax, name) for name in ("net", "tax", "withheld", "total")}
    net, tax, withheld, total = (record[name] for name in ("net", "tax", "withheld", "total"))
    # Facturae's total is less what is withheld, though some programs leave it in.
    if syntax is _FACTURAE and all(isinstance(one, Decimal) for one in (net, tax, withheld, total)):
        record["total"] = min(total + withheld, total, key=lambda one: abs(net + tax - one))
    record["lines"] = [_line(line, syntax) for line in invoice.xpath(syntax["lines"][0])]
    is_credit = invoice.tag == "CreditNote" or text("type") in _CREDIT_NOTES
    return negated(record) if is_credit and isinstance(total, Decimal) and total > 0 else record


def _line(line: Any, syntax: Syntax) -> dict[str, Any]:
    quantity, price, per, amount = (_amount(line, syntax, name) for name in ("quantity", "price", "per", "amount"))
    if isinstance(price, Decimal) and isinstance(per, Decimal) and per:
        price /= per
    item = next(iter(_values(line, syntax, "item")), None)
    return {"item": item, "quantity": quantity, "price": price, "amount": amount}


def _values(element: Any, syntax: Syntax, name: str) -> list[str]:
    for path in syntax.get(name, ()):
        found = element.xpath(path)
        written = [found] if isinstance(found, str) else [getattr(one, "text", one) or "" for one in found]
        if values := [" ".join(one.split()) for one in written if one.strip()]:
            return values
    return []


def _amount(element: Any, syntax: Syntax, name: str) -> Decimal | str | None:
    """The sum, where there are several. What is no number stays as it is written, for the schema to refuse."""
    values = _values(element, syntax, name)
    odd = next((one for one in values if not re.fullmatch(r"[-+]?(?:\d{1,18}\.?\d{0,18}|\.\d{1,18})", one)), None)
    return odd or (sum(map(Decimal, values), Decimal(0)) if values else None)
