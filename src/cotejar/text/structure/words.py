"""The closed classes of Spanish and English words, folded. Whatever is in none of them names something."""

import re
from functools import lru_cache


def word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def any_of(listed: str) -> str:
    """A pattern for whole words, from patterns listed with commas. A line may also break before a bar."""
    patterns = re.split(r",\s+", re.sub(r"\n *\|", "|", listed))
    return rf"\b(?=\w)(?:{'|'.join(patterns)})\b"


DETERMINERS = word_set(
    """the a an this that these those my our your his her their its some any all both el la los las un una unos unas
    este esta estos estas ese esa esos esas aquel aquellos aquellas mi mis tu tus su sus nuestro nuestra nuestros
    nuestras vuestro vuestra vuestros vuestras todo toda todos todas"""
)
PREPOSITIONS = word_set(
    """of to for in on at by from with without into per about around within until till before after since between near
    over under during than as via de del al a para por en con sin desde hasta sobre entre hacia antes despues dentro
    durante tras segun como cerca"""
)
JOINERS = word_set("and or plus nor y e o u ni &")
TURNS = word_set("but so because although though however while whereas pero sino porque aunque mientras pues")
SUBJECTS = word_set("i we you yo nosotros nosotras")
OBJECTS = word_set("it them that those these this one ones lo la los las eso esto ello esos esas")
PRONOUNS = SUBJECTS | OBJECTS | word_set("he she they me us him there which who nos os te se le les que")
COPULAS = word_set(
    """is are was were be been being am isn aren wasn weren isnt arent s re m es son era eran sera seran sea sean ser
    somos seremos seriamos eramos seria serian fue fueron sido esta estan estamos estoy estaba estaban queda quedan"""
)
AUXILIARIES = word_set(
    """do does did don doesn didn will won would wouldn shall should shouldn can could couldn must may might ll d ve
    have has had haven hasn hadn going gonna let voy vas va vamos vais van hay he has ha hemos habeis han habia
    puedo puedes puede podemos podeis pueden podria podrias podriais podrian debe deben deberia"""
)
HOLDING = word_set("have has had got left stock tengo tiene tenemos tienen teniamos hay habia queda quedan quedaban")
NEGATORS = word_set(
    "no not t never cannot dont doesnt didnt cant wont isnt arent nor neither nothing nunca jamas tampoco ni nada"
)
LACKING = word_set("no without non none zero sin ningun ninguna ninguno")
ADDING = word_set("also too another additional extra more plus well tambien ademas otro otra otros otras mas aparte")
FILLERS = word_set(
    """please pls kindly just only really then now still already again longer anymore yet ok okay yes thanks thank hi
    hello well actually finally instead rather sorry x each enough definitely favor porfa gracias hola solo solamente
    ya aun todavia ahora entonces bueno vale si final finalmente mejor perdon realmente cada basta bastan plenty"""
)
CONTAINERS = word_set(
    """box boxes pack packs packet packets package packages case cases carton cartons crate crates bag bags sack sacks
    pallet pallets tray trays roll rolls ream reams set sets bundle bundles lot lots pair pairs bottle bottles can cans
    tin tins jar jars tub tubs caja cajas paquete paquetes bolsa bolsas saco sacos pale pales palet palets bandeja
    bandejas rollo rollos lote lotes juego juegos par pares botella botellas lata latas bote botes estuche estuches
    garrafa garrafas bidon bidones blister blisters"""
)

WISH = re.compile(
    r"need(?:s|ed|ing)?|want(?:s|ed|ing)?|requir(?:es?|ed|ing)|necessary|interested|necesit\w+|necesari[oa]s?"
    r"|quier[oe][sn]?|quer(?:emos|eis|ia\w*|ria\w*|remos)|quisiera\w*|precis(?:o|an?|amos)|interesan?|dese(?:o|amos)"
    r"|hacen?|haran?|hagan?|falta"
)
_ENGLISH_ACT = (
    r"(?:send|ship|deliver|order|bring|book|buy|add|put|bill|pay|get|dispatch|supply|print|proceed|process|renew|keep"
    r"|attend|bother|request|like)(?:p?ing|ting)?|(?:reserv|purchas|includ|charg|invoic|us|tak|mak|prepar|schedul|giv"
    r"|com)(?:e|ing)"
)
_AR = "mand|envi|reserv|compr|factur|cobr|encarg|prepar|apunt|anot|tramit|entreg|llev|carg|pag|dej|agreg|gestion|abon"
_ER = "tra|traig|pon|pong|ped|pid|inclu|incluy|serv|sirv|anad|imprim|met|remit"
_CLITICS = "(?:me|nos|le|les|se)?(?:l[oa]s?)?"
# The forms that follow "no" in an order, and never in a report.
FORBIDDEN_ACT = re.compile(
    rf"(?:{_AR})(?:u?e(?:s|is|n|mos)?|ar(?:emos|e)?){_CLITICS}|(?:{_ER})(?:a(?:s|is|n|mos)?|[ei]r(?:emos|e)?){_CLITICS}"
)
ENGLISH_ACT = re.compile(_ENGLISH_ACT)
_ACT = re.compile(
    rf"{_ENGLISH_ACT}|(?:{_AR})(?:a[dr]?|u?en?|u?eis|amos){_CLITICS}|(?:{_ER})(?:[ei][dr]|e|an?|ais|imos){_CLITICS}"
    rf"|pon{_CLITICS}|faltan|gustaria"
)

_CLOSED = (
    DETERMINERS | PREPOSITIONS | JOINERS | TURNS | PRONOUNS | COPULAS | AUXILIARIES | NEGATORS | FILLERS | ADDING
) | word_set("if when where cuando donde")


@lru_cache(maxsize=8192)
def asks(word: str) -> bool:
    """Whether it is a verb of wanting, or one by which things are asked for."""
    return bool(WISH.fullmatch(word) or _ACT.fullmatch(word))


def is_closed(word: str) -> bool:
    return word in _CLOSED


@lru_cache(maxsize=8192)
def is_light(word: str) -> bool:
    """Whether it names nothing."""
    return word in _CLOSED or asks(word)
