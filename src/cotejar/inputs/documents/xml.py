"""XML files, as lines that each have a label and a value, and the electronic invoices among them.

UBL, CII (also ZUGFeRD 1) and Facturae become records of the built-in schema. Each syntax is a table of XPaths over
elements that have lost their namespaces. Of several paths, the first that gives a value counts.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from typing import Any

from lxml import etree

from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MEGABYTE, Content, ReadOptions, Table, UnreadableInput, Warn, document_table
from cotejar.messages import tr
from cotejar.schema.invoice import negated
from cotejar.text.message import Part
from cotejar.util.values import json_number

Syntax = dict[str, list[str]]

MAX_BYTES, MAX_DEPTH = 32 * MEGABYTE, 64
_LABEL_STEPS, _LONGEST_STEP = 6, 80
_LONGEST_WORD = 1000  # a longer one is a file in Base64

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


def read_xml(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    """One text, or one for each invoice of a Facturae batch."""
    root = parse_xml(source.start(MAX_BYTES + 1), source.name)
    contents = [*invoices_in(root, source.name)] or [Content("\n".join(_labelled_lines(root, ())))]
    return document_table(source.name, "XML", *contents)


def parse_xml(data: bytes, name: str) -> Any:
    """Its root, with no namespaces."""
    if len(data) > MAX_BYTES:
        raise UnreadableInput(tr("{name} has over {most} MB of XML. Split it.", name=name, most=MAX_BYTES // MEGABYTE))
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        message = tr("{name} is not XML that can be read, from line {line} on.", name=name, line=error.lineno)
        raise UnreadableInput(message) from None
    declared = root.getroottree().docinfo.internalDTD
    if (declared is not None and declared.entities()) or next(root.iter(etree.Entity), None) is not None:
        raise UnreadableInput(tr("{name} uses XML entities, which are never resolved.", name=name))
    if root.xpath("/*" * (MAX_DEPTH + 1)):
        raise UnreadableInput(tr("{name} nests more than {most} deep.", name=name, most=MAX_DEPTH))
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def invoices_in(root: Any, name: str) -> Iterator[Content]:
    """Each one's lines, in a part that carries its record."""
    for where, syntax in _SYNTAXES:
        for own in root.xpath(where):
            parts = [(one, (one.tag,)) for one in (*own.xpath("../../Parties"), own)] if syntax is _FACTURAE else []
            text = "\n".join(line for part in parts or [(own, ())] for line in _labelled_lines(*part))
            record = json.dumps(_record(own, syntax), default=json_number)
            yield Content(text, (Part(0, len(text), name, invoice=record),))


def _labelled_lines(element: Any, path: tuple[str, ...]) -> Iterator[str]:
    label = " / ".join(path[-_LABEL_STEPS:]) or element.tag
    words = " ".join(filter(None, [element.text, *(child.tail for child in element)])).split()
    value = " ".join(word for word in words if len(word) <= _LONGEST_WORD)
    facts = {key: one for key, one in element.items() if "{" not in key and len(one) <= _LONGEST_WORD}
    if facts.get("format") == "102":
        value, facts = _iso_date(value), {}
    if value:
        yield f"{label}: {value}" + "".join(f" ({key} {one})" for key, one in facts.items())
    else:
        yield from (f"{label} / {key}: {one}" for key, one in facts.items())
    for child in element:
        if child.tag != "Signature":
            yield from _labelled_lines(child, (*path, child.tag[:_LONGEST_STEP]))


def _iso_date(written: str) -> str:
    """CII writes no hyphens, and XML Schema allows a time zone."""
    return re.sub(r"^(\d{4})-?(\d\d)-?(\d\d)(?:Z|[-+]\d\d:\d\d)?$", r"\1-\2-\3", written)


def _record(invoice: Any, syntax: Syntax) -> dict[str, Any]:
    text = partial(_text, invoice, syntax)
    record: dict[str, Any] = {name: text(name) for name in ("supplier", "tax_id", "number")}
    if (series := text("series")) and record["number"] and not record["number"].startswith(series):
        record["number"] = f"{series.rstrip('-')}-{record['number']}"
    record |= {name: (day := text(name)) and _iso_date(day) for name in ("date", "due_date")}
    record["currency"] = text("currency")
    record |= {name: _amount(invoice, syntax, name) for name in ("net", "tax", "withheld", "total")}
    net, tax, withheld, total = (record[name] for name in ("net", "tax", "withheld", "total"))
    # Facturae's total is less what is withheld, though some programs leave it in.
    if syntax is _FACTURAE and all(isinstance(one, Decimal) for one in (net, tax, withheld, total)):
        record["total"] = min(total + withheld, total, key=lambda one: abs(net + tax - one))
    record["lines"] = [_invoice_line(line, syntax) for line in invoice.xpath(syntax["lines"][0])]
    is_credit = invoice.tag == "CreditNote" or text("type") in _CREDIT_NOTES
    return negated(record) if is_credit and isinstance(total, Decimal) and total > 0 else record


def _invoice_line(line: Any, syntax: Syntax) -> dict[str, Any]:
    quantity, price, per, amount = (_amount(line, syntax, name) for name in ("quantity", "price", "per", "amount"))
    if isinstance(price, Decimal) and isinstance(per, Decimal) and per:
        price /= per
    return {"item": _text(line, syntax, "item"), "quantity": quantity, "price": price, "amount": amount}


def _values(element: Any, syntax: Syntax, name: str) -> list[str]:
    for path in syntax.get(name, ()):
        found = element.xpath(path)
        written = [found] if isinstance(found, str) else [getattr(one, "text", one) or "" for one in found]
        if values := [" ".join(one.split()) for one in written if one.strip()]:
            return values
    return []


def _text(element: Any, syntax: Syntax, name: str) -> str | None:
    return next(iter(_values(element, syntax, name)), None)


def _amount(element: Any, syntax: Syntax, name: str) -> Decimal | str | None:
    """The sum, where there are several. What is no number stays as it is written, for the schema to refuse."""
    values = _values(element, syntax, name)
    odd = next((one for one in values if not re.fullmatch(r"[-+]?(?:\d{1,18}\.?\d{0,18}|\.\d{1,18})", one)), None)
    return odd or (sum(map(Decimal, values), Decimal(0)) if values else None)
