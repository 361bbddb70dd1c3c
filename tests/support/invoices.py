"""Made-up invoices: each as a record, as a page and as XML."""

from datetime import date

from tests.support.documents import drawn, pdf_bytes

PAPER = ("Papelería Almendro, S.L.", "B12345674")
POWER = ("Eléctrica del Jalón, S.A.", "A87654323")
STUDIO = ("Marta Ribes Soler", "12345678Z")
GOODS = (("Papel A4, caja", 4, 21.5), ("Tóner negro", 2, 48.75))


def invoice(number="F-101", seller=PAPER, goods=GOODS, day="2026-03-16", rate=0.21, **changes):
    lines = [
        {"item": item, "quantity": count, "price": price, "amount": round(count * price, 2)}
        for item, count, price in goods
    ]
    net = round(sum(line["amount"] for line in lines), 2)
    tax = round(net * rate, 2)
    header = {"supplier": seller[0], "tax_id": seller[1], "number": number, "date": day, "due_date": None}
    sums = {"currency": "EUR", "net": net, "tax": tax, "withheld": None, "total": round(net + tax, 2)}
    return header | sums | {"lines": lines} | changes


def euros(amount):
    return f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))


def rows(record, title="Factura", totals=None):
    """The cells of its page, line by line."""
    totals = totals or {"Base imponible": record["net"], "IVA 21%": record["tax"], "Total EUR": record["total"]}
    return [
        [record["supplier"]],
        [f"NIF: {record['tax_id']}"],
        [f"{title} {record['number']}"],
        [f"Fecha: {date.fromisoformat(record['date']):%d/%m/%Y}"],
        ["Cliente:"],
        ["Colegio Los Tilos"],
        ["NIF: Q7654321D"],
        ["Concepto", "Cantidad", "Precio", "Importe"],
        *([one["item"], str(one["quantity"]), euros(one["price"]), euros(one["amount"])] for one in record["lines"]),
        *([name, "", "", euros(amount)] for name, amount in totals.items()),
    ]


def page(record, **options):
    return "\n".join("\t".join(row) for row in rows(record, **options))


def pieces(record, **options):
    cells = (
        (x, 35 + 20 * at, cell)
        for at, row in enumerate(rows(record, **options))
        for x, cell in zip((30, 210, 280, 350), row, strict=False)
    )
    return [piece for piece in cells if piece[2]]


def pdf(record, xml=None, **options):
    writer = drawn(pieces(record, **options), size=(420, 340))
    if xml:
        writer.add_attachment("factur-x.xml", xml.encode())
    return pdf_bytes(writer)


def ubl(record, root="Invoice"):
    quantity = "InvoicedQuantity" if root == "Invoice" else "CreditedQuantity"
    lines = "".join(
        f"""  <cac:{root}Line>
    <cbc:ID>{at}</cbc:ID><cbc:{quantity} unitCode="C62">{one["quantity"]}</cbc:{quantity}>
    <cbc:LineExtensionAmount currencyID="EUR">{one["amount"]:.2f}</cbc:LineExtensionAmount>
    <cac:Item><cbc:Name>{one["item"]}</cbc:Name></cac:Item>
    <cac:Price>
      <cbc:PriceAmount currencyID="EUR">{10 * one["price"]:.2f}</cbc:PriceAmount><cbc:BaseQuantity>10</cbc:BaseQuantity>
    </cac:Price>
  </cac:{root}Line>
"""
        for at, one in enumerate(record["lines"], 1)
    )
    space = "urn:oasis:names:specification:ubl:schema:xsd"
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<{root} xmlns="{space}:{root}-2"
    xmlns:cac="{space}:CommonAggregateComponents-2"
    xmlns:cbc="{space}:CommonBasicComponents-2">
  <cbc:ID>{record["number"]}</cbc:ID><cbc:IssueDate>{record["date"]}</cbc:IssueDate>
  <cbc:DocumentCurrencyCode>EUR</cbc:DocumentCurrencyCode><cbc:TaxCurrencyCode>GBP</cbc:TaxCurrencyCode>
  <cac:AccountingSupplierParty><cac:Party>
    <cac:PartyTaxScheme>
      <cbc:CompanyID>{record["tax_id"]}</cbc:CompanyID><cac:TaxScheme><cbc:ID>VAT</cbc:ID></cac:TaxScheme>
    </cac:PartyTaxScheme>
    <cac:PartyLegalEntity><cbc:RegistrationName>{record["supplier"]}</cbc:RegistrationName></cac:PartyLegalEntity>
  </cac:Party></cac:AccountingSupplierParty>
  <cac:AccountingCustomerParty><cac:Party>
    <cac:PartyLegalEntity><cbc:RegistrationName>Colegio Los Tilos</cbc:RegistrationName></cac:PartyLegalEntity>
  </cac:Party></cac:AccountingCustomerParty>
  <cac:TaxTotal><cbc:TaxAmount currencyID="EUR">{record["tax"]:.2f}</cbc:TaxAmount></cac:TaxTotal>
  <cac:TaxTotal><cbc:TaxAmount currencyID="GBP">{0.85 * record["tax"]:.2f}</cbc:TaxAmount></cac:TaxTotal>
  <cac:LegalMonetaryTotal>
    <cbc:TaxExclusiveAmount currencyID="EUR">{record["net"]:.2f}</cbc:TaxExclusiveAmount>
    <cbc:TaxInclusiveAmount currencyID="EUR">{record["total"]:.2f}</cbc:TaxInclusiveAmount>
    <cbc:PayableAmount currencyID="EUR">{record["total"]:.2f}</cbc:PayableAmount>
  </cac:LegalMonetaryTotal>
{lines}</{root}>
"""


def cii(record, code=380):
    lines = "".join(
        f"""<IncludedSupplyChainTradeLineItem><SpecifiedTradeProduct><Name>{one["item"]}</Name></SpecifiedTradeProduct>
<SpecifiedLineTradeAgreement><NetPriceProductTradePrice><ChargeAmount>{one["price"]}</ChargeAmount>
</NetPriceProductTradePrice></SpecifiedLineTradeAgreement>
<SpecifiedLineTradeDelivery><BilledQuantity>{one["quantity"]}</BilledQuantity></SpecifiedLineTradeDelivery>
<SpecifiedLineTradeSettlement><SpecifiedTradeSettlementLineMonetarySummation>
<LineTotalAmount>{one["amount"]}</LineTotalAmount></SpecifiedTradeSettlementLineMonetarySummation>
</SpecifiedLineTradeSettlement></IncludedSupplyChainTradeLineItem>"""
        for one in record["lines"]
    )
    return f"""<rsm:CrossIndustryInvoice xmlns:rsm="urn:un:unece:uncefact:data:standard:CrossIndustryInvoice:100"
xmlns="urn:un:unece:uncefact:data:standard:ReusableAggregateBusinessInformationEntity:100"
xmlns:udt="urn:un:unece:uncefact:data:standard:UnqualifiedDataType:100">
<rsm:ExchangedDocument><ID>{record["number"]}</ID><TypeCode>{code}</TypeCode><IssueDateTime>
<udt:DateTimeString format="102">{record["date"].replace("-", "")}</udt:DateTimeString></IssueDateTime>
</rsm:ExchangedDocument><rsm:SupplyChainTradeTransaction>{lines}
<ApplicableHeaderTradeAgreement><SellerTradeParty><Name>{record["supplier"]}</Name>
<SpecifiedTaxRegistration><ID schemeID="VA">{record["tax_id"]}</ID></SpecifiedTaxRegistration></SellerTradeParty>
<BuyerTradeParty><Name>Colegio Los Tilos</Name></BuyerTradeParty></ApplicableHeaderTradeAgreement>
<ApplicableHeaderTradeSettlement><InvoiceCurrencyCode>EUR</InvoiceCurrencyCode>
<SpecifiedTradeSettlementHeaderMonetarySummation><TaxBasisTotalAmount>{record["net"]}</TaxBasisTotalAmount>
<TaxTotalAmount currencyID="EUR">{record["tax"]}</TaxTotalAmount><GrandTotalAmount>{record["total"]}</GrandTotalAmount>
</SpecifiedTradeSettlementHeaderMonetarySummation></ApplicableHeaderTradeSettlement>
</rsm:SupplyChainTradeTransaction></rsm:CrossIndustryInvoice>"""


def facturae(*records):
    def one(record):
        series, _, number = record["number"].partition("-")
        lines = "".join(
            f"""      <InvoiceLine>
        <ItemDescription>{line["item"]}</ItemDescription><Quantity>{line["quantity"]}</Quantity>
        <UnitPriceWithoutTax>{line["price"]:.2f}</UnitPriceWithoutTax><GrossAmount>{line["amount"]:.2f}</GrossAmount>
      </InvoiceLine>
"""
            for line in record["lines"]
        )
        return f"""  <Invoice>
    <InvoiceHeader><InvoiceNumber>{number}</InvoiceNumber><InvoiceSeriesCode>{series}</InvoiceSeriesCode></InvoiceHeader>
    <InvoiceIssueData>
      <IssueDate>{record["date"]}</IssueDate><InvoiceCurrencyCode>EUR</InvoiceCurrencyCode>
    </InvoiceIssueData>
    <InvoiceTotals>
      <TotalGrossAmountBeforeTaxes>{record["net"]:.2f}</TotalGrossAmountBeforeTaxes>
      <TotalTaxOutputs>{record["tax"]:.2f}</TotalTaxOutputs>
      <TotalTaxesWithheld>{record["withheld"]:.2f}</TotalTaxesWithheld>
      <InvoiceTotal>{record["total"] - record["withheld"]:.2f}</InvoiceTotal>
    </InvoiceTotals>
    <Items>
{lines}    </Items>
  </Invoice>
"""

    name, first, second = records[0]["supplier"].split()
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<fe:Facturae xmlns:fe="http://www.facturae.gob.es/formato/Versiones/Facturaev3_2_2.xml">
<Parties><SellerParty>
  <TaxIdentification><TaxIdentificationNumber>{records[0]["tax_id"]}</TaxIdentificationNumber></TaxIdentification>
  <Individual><Name>{name}</Name><FirstSurname>{first}</FirstSurname><SecondSurname>{second}</SecondSurname></Individual>
</SellerParty></Parties>
<Invoices>
{"".join(map(one, records))}</Invoices>
</fe:Facturae>
"""


def last_year(count=24):
    """Invoices of three suppliers, each with the name that a ledger has for it."""
    sellers = ((PAPER, "Almendro", "F"), (POWER, "LUZ", "E"), (STUDIO, "Ribes Soler, Marta", "M"))
    for at in range(count):
        seller, name, series = sellers[at % 3]
        goods = [(GOODS[at % 2][0] if seller is PAPER else "Servicio del mes", 1 + at % 4, 20.5 + 7 * at)]
        yield name, invoice(f"{series}-{310 + 7 * at}", seller, goods, f"2025-{1 + at // 2 % 12:02}-{13 + at % 15}")
