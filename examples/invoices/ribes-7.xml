<?xml version="1.0" encoding="UTF-8"?>
<fe:Facturae xmlns:fe="http://www.facturae.gob.es/formato/Versiones/Facturaev3_2_2.xml">
<Parties><SellerParty>
  <TaxIdentification><TaxIdentificationNumber>12345678Z</TaxIdentificationNumber></TaxIdentification>
  <Individual><Name>Marta</Name><FirstSurname>Ribes</FirstSurname><SecondSurname>Soler</SecondSurname></Individual>
</SellerParty></Parties>
<Invoices>
  <Invoice>
    <InvoiceHeader><InvoiceNumber>7</InvoiceNumber><InvoiceSeriesCode>M</InvoiceSeriesCode></InvoiceHeader>
    <InvoiceIssueData>
      <IssueDate>2026-04-14</IssueDate><InvoiceCurrencyCode>EUR</InvoiceCurrencyCode>
    </InvoiceIssueData>
    <InvoiceTotals>
      <TotalGrossAmountBeforeTaxes>400.00</TotalGrossAmountBeforeTaxes>
      <TotalTaxOutputs>84.00</TotalTaxOutputs>
      <TotalTaxesWithheld>60.00</TotalTaxesWithheld>
      <InvoiceTotal>424.00</InvoiceTotal>
    </InvoiceTotals>
    <Items>
      <InvoiceLine>
        <ItemDescription>Diseño del cartel</ItemDescription><Quantity>1</Quantity>
        <UnitPriceWithoutTax>400.00</UnitPriceWithoutTax><GrossAmount>400.00</GrossAmount>
      </InvoiceLine>
    </Items>
  </Invoice>
</Invoices>
</fe:Facturae>
