"""What a word is about, in either language, so that "para 4 personas" can be seen to name a field `guests`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from cotejar.text.folding import LETTER, Folded, Match
from cotejar.text.grammar import is_light
from cotejar.text.phrases import base_forms

# JOINED: What a word is about, in either language, so that "para 4 personas" can be seen to name a field `guests`.

# Two words in a row are listed run together.
_WORDS = {
    "count": "quantity qty cantidad cant cdad ctd units unidades uds ud unds pieces piezas pcs count copies ejemplares",
    "people": "people person persons persona personas guest guests huespedes comensales pax diners covers party "
    "attendees asistentes invitados passengers pasajeros viajeros travellers travelers participants participantes "
    "alumnos alumnas students pupils employees empleados staff users usuarios headcount seats plazas somos seremos",
    "adults": "adult adults adulto adultos adultas",
    "children": "child children kid kids nino ninos nina ninas menores hijos crios peques",
    "babies": "baby babies infant infants bebe bebes",
    "pets": "pet pets mascota mascotas dog dogs perro perros",
    "rooms": "rooms bedroom bedrooms habitaciones dormitorio dormitorios",
    "bathrooms": "bathroom bathrooms bano banos",
    "beds": "bed beds cama camas",
    "luggage": "luggage baggage suitcase suitcases maleta maletas equipaje",
    "nights": "night nights noche noches",
    "minutes": "minute minutes min mins minuto minutos",
    "hours": "hour hours hr hrs h hora horas",
    "days": "days dias",
    "weeks": "week weeks semana semanas",
    "months": "month months mes meses",
    "years": "years ano anos age aged edad",
    "weight": "weight peso kg kgs kilo kilos g gr grams gramos lb lbs oz tonnes toneladas",
    "volume": "volume volumen l ml cl litro litros litre litres liter liters",
    "length": "length longitud mm cm km metro metros metre metres meter meters miles inch inches pulgadas ft",
    "temperature": "temperature temperatura degrees grados",
    "percent": "% rate percent percentage pct porcentaje porciento",
    "price": "price precio pvp cost coste costo rate tarifa each unitario unitprice unitcost cadauno "
    "cadauna launidad perunit perhour pernight porhora lahora lanoche apiece",
    "total": "total totals importe amount monto incl inclusive including incluido apagar topay balance saldo",
    "subtotal": "subtotal baseimponible base neto beforetax siniva",
    "tax": "tax taxes vat gst iva igic impuesto impuestos irpf retencion",
    "discount": "discount disc descuento dto rebaja",
    "shipping": "shipping postage freight carriage portes envio transporte",
    "deposit": "deposit senal fianza anticipo deposito",
    "tip": "tip gratuity propina",
    "change": "change cambio",
    "cash": "cash tendered efectivo entregado",
    "room": "room aula sala habitacion hab suite despacho office oficina classroom class clase lab laboratorio",
    "table": "table mesa",
    "floor": "floor level planta piso",
    "place": "gate dock bay door desk unit flat apartment apt building block platform aisle stand site ward line route "
    "puerta muelle nave local portal edificio bloque anden pasillo puesto obra linea ruta job bin shelf grupo group "
    "curso grade",
    "size": "size talla model modelo version type tipo",
    "page": "page pagina pag chapter capitulo",
    "phone": "phone telephone tel telefono tfno tlf mobile movil cell fax ext extension",
    "postcode": "postcode zip zipcode postal cp",
    "order": "order pedido po",
    "invoice": "invoice factura fra inv",
    "booking": "booking reservation reserva localizador",
    "ticket": "ticket incidencia case caso expediente",
    "account": "account cuenta",
    "reference": "ref reference referencia code codigo id sku serial serie lote batch",
    "issued": "dated issued issue emision emitida emitido expedicion",
    "due": "due deadline by payable payment terms net within expiry expires vencimiento vence vto plazo limite pago "
    "antes delivery deliver entrega entregar needed",
    "arrival": "checkin arrival arrive arrives arriving llegada llegamos llego llegaremos entrada entramos",
    "departure": "checkout departure depart departs departing leave leaves leaving salida salimos salgo saldremos",
    "start": "start starts starting begin begins from checkin origin origen inicio comienzo empieza desde del",
    "end": "end ends ending finish until till to checkout destination destino fin termina hasta al",
    "urgent": "urgent urgente urgentes urgently urgentemente urgency urgencia urge urgen asap rush hurry prisa "
    "cuantoantes emergency emergencia",
    "paid": "paid pagado pagada pagados pagadas abonado abonada settled",
    "breakfast": "breakfast desayuno desayunos",
    "parking": "parking aparcamiento garaje estacionamiento",
    "confirmed": "confirmed confirmado confirmada",
    "insurance": "insurance insured seguro asegurado",
    "warranty": "warranty guarantee garantia",
    "gift": "gift regalo",
    "smoking": "smoking smoker fumador fumadores fumadora",
    "resolved": "resolved solved fixed resuelto resuelta solucionado solucionada",
    "item": "item items product products article producto productos articulo articulos part pieza material description "
    "descripcion concepto concept goods service servicio detalle",
    "contact": "name nombre apellido apellidos surname customer cliente client sender remitente contact contacto user "
    "usuario company empresa address direccion street calle email correo author autor requester solicitante",
}
_TOPICS: defaultdict[str, set[str]] = defaultdict(set)
for _topic, _listed in _WORDS.items():
    for _word in _listed.split():
        _TOPICS[_word].add(_topic)

PEOPLE = frozenset({"people", "adults", "children", "babies"})
DURATIONS = frozenset({"nights", "minutes", "hours", "days", "weeks", "months", "years"})
MEASURES = DURATIONS | {"weight", "volume", "length", "temperature", "percent"}
MONEY = frozenset({"price", "total", "subtotal", "tax", "discount", "shipping", "deposit", "tip", "change", "cash"})
DOCUMENTS = frozenset({"order", "invoice", "booking", "ticket", "account", "reference"})
# A number right after one of these names it, and counts nothing.
NUMBERED = DOCUMENTS | {"room", "table", "floor", "place", "size", "page", "phone", "postcode"}
QUALITIES = frozenset(
    {"urgent", "paid", "breakfast", "parking", "confirmed", "insurance", "warranty", "gift", "smoking", "resolved"}
    | {"pets", "invoice"}
)
MOMENTS = frozenset({"issued", "due", "arrival", "departure", "start", "end"})


def topics_of(words: Sequence[str]) -> frozenset[str]:
    """Of folded words in a row. A listed pair hides its words: "sub total" is no total."""
    found: set[str] = set()
    is_hidden = False
    for word, following in pairwise([*words, ""]):
        pair = _TOPICS.get(word + following) if following and word else None
        if pair or not is_hidden:
            found.update(pair or _TOPICS.get(word, ()))
        is_hidden = bool(pair)
    return frozenset(found)


# JOINED: Whether a text's words name a field.

_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
# These say what kind of value a field holds, and not which.
_GENERIC = frozenset(
    """of de del the el la n no nr num number numero value valor date fecha day dia time hora is has es esta tiene
    needs need wants requires necesita quiere with con id""".split()  # noqa: SIM905
)
_NONE_BEFORE = re.compile(
    rf"(?:\b(?:no (?:hay|{LETTER}+mos|(?:van|vienen|iran|vendran))(?: ningun[oa]?)?"
    r"|sin|no|without|ningun[oa]?|ni|nor|nada de|free)"
    rf"|(?:\bnot|n't) (?:be )?(?:have|need|bring\w*|got|taking|want)(?: any)?) (?P<noun>{LETTER}+)"
)
_NONE_AFTER = re.compile(
    rf"\b(?P<noun>{LETTER}+)[:?]? (?:none|nil|ningun[oa]|gratis|gratuit[oa]|free|exent[oa]|no(?! ?\w))\b"
)


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """Those of the last step of a field's name: `lines.unitPrice` gives "unit" and "price"."""
    return tuple(word.text for word in Folded(_CAPITAL.sub(" ", name.rpartition(".")[2])).words)


def telling(words: Iterable[str]) -> list[str]:
    return [word for word in words if word not in _GENERIC]


@lru_cache(maxsize=8192)
def senses(words: tuple[str, ...]) -> frozenset[str]:
    """The topics of these words, and their forms. Words that share a sense name one thing."""
    plain = [word for word in telling(words) if word and word != "total" and not is_light(word)]
    return topics_of(words) | {f"={form}" for word in plain for form in base_forms(word)}


def find_absences(text: Folded, name: str) -> Iterator[Match]:
    """Where the text says that there is none of what a field counts: "sin niños"."""
    wanted = senses(name_words(name))
    for pattern in (_NONE_BEFORE, _NONE_AFTER):
        for found in pattern.finditer(text.plain):
            if wanted & senses((found["noun"],)):
                yield Match(*found.span(), "near")
