from archive.catalogue.csv_files import read_csv
from archive.catalogue.importing import import_table


def import_csv(archive, text, key_column="key", **options):
    return import_table(archive, read_csv(text.encode(), key_column), **options)
