/* Dates and times of day, as programs, spreadsheets and people write them. */
#ifndef DATA_TABLES_FIELDS_DATE_H
#define DATA_TABLES_FIELDS_DATE_H

#include <stdbool.h>

enum {
    DAY_SECONDS = 24 * 60 * 60
};

typedef enum date_order {
    DATE_DMY,
    DATE_MDY,
    DATE_YMD,
    DATE_ORDERS,
} date_order;

#define ALL_DATE_ORDERS ((1U << DATE_ORDERS) - 1)

/* 01/02/24 can be read in several orders. What shows its own order reads the same in all. */
typedef struct written_date {
    unsigned orders;  /* a bit for each that gives a date; 0 if the field is none */
    unsigned unusual; /* those in which few people would write it so */
    /* Since 1970, by the clock that was written, whatever its zone. A time alone is on the first day. */
    double seconds[DATE_ORDERS];
} written_date;

written_date date_parse(const char *field);

/* From 1; 0 if the field is no month's name. */
int date_month_named(const char *field);

/* Its usual orders, if it has any, and else the others. */
unsigned date_likely_orders(written_date date);

/* Whether those give different dates. */
bool date_is_doubtful(written_date date);

/* Of a time in seconds since 1970: from 1 to 31, and from 0 for Monday. */
int date_day_of_month(double seconds);
int date_weekday(double seconds);

/* "dmy", "mdy" and "ymd". DATE_ORDERS stands for any other name, and for NULL. */
const char *date_order_name(date_order order);
date_order date_order_named(const char *name);

#endif
